# Everything needed to train and develop. `./run` installs it under .env/; conda users can run
# `conda env create -f environment.yml` and then `pip install --no-deps -e .`.
name: dental
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11,<3.13
  # Brings fvcore, hydra-core, pycocotools, matplotlib and TensorBoard.
  - detectron2 0.6.*
  - pytorch >=2.6
  - pip
  - pip:
      - timm>=1.0.20,<2
      - opencv-python-headless>=4.10,<6
      - onnx>=1.17,<2
      - onnxruntime>=1.20,<2
      - pydicom>=3.0.1,<4
      - highdicom>=0.28,<1
      - imagecodecs>=2026.3.6
      - filelock>=3.25
      - platformdirs>=4.2,<5
      - jinja2>=3.1,<4
      - flask>=3.1,<4
      - waitress>=3.0.2,<4
      - pytest>=8,<10
      - ruff>=0.14,<0.17
      - mypy>=1.15,<3
      - types-PyYAML
      - types-waitress
      - playwright>=1.48,<2
