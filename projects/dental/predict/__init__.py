"""Prediction on ONNX Runtime, and what it writes."""
