"""Prediction on ONNX Runtime, and what it writes. Needs neither PyTorch nor Detectron2."""

from dental.anatomy.chart import Finding
from dental.errors import DentalError
from dental.outputs.chart_file import chart_to_dict
from dental.predict.chart import Chart, load_chart
from dental.predict.model import Model

__all__ = ["Chart", "DentalError", "Finding", "Model", "chart_to_dict", "load_chart"]
