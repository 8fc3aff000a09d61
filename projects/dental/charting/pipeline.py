"""The whole path from pixels to a chart, on any runtime."""

from dental.charting import doubts
from dental.charting.candidates import raw_findings
from dental.charting.charts import Prediction, chart_detections
from dental.charting.detections import detect_in_window, with_second_look
from dental.charting.layout import Layout, find_layout
from dental.charting.runtime import Runner
from dental.charting.spec import Spec
from dental.imaging.read import Radiograph


def predict(
    run: Runner,
    spec: Spec,
    picture: Radiograph,
    run_crops: Runner | None = None,
    raw: bool = False,
    layout: Layout | None = None,
) -> Prediction:
    """`run` is the detector and `run_crops` the finding head. Every position is in the file's own pixels."""
    layout = layout or find_layout(picture, spec)
    upright = layout.upright(picture)
    first = detect_in_window(run, spec, upright)
    merged = with_second_look(first, run, spec, upright)
    chart, runners_up, _ = chart_detections(merged, spec, upright, run_crops, layout.kind)
    if (layout.upside_down or layout.jaws_in_doubt) and not chart.out_of_scope:
        chart.doubts.insert(
            0, doubts.whole(doubts.UPSIDE_DOWN if layout.upside_down else doubts.JAWS, upright)
        )
    detected = raw_findings(first, spec, layout.size) if raw else []
    chart = layout.stored_chart(chart, (picture.width, picture.height))
    chart.modality = None if chart.out_of_scope else spec.modality
    chart.pixel_spacing = picture.pixel_spacing
    return Prediction(chart, list(map(layout.stored, runners_up)), list(map(layout.stored, detected)))
