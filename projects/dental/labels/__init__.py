"""COCO, LabelMe and YOLO labels; audits and splits."""
