"""Writes the dashboard with Grafana's SDK: `python -m deploy.grafana.dashboard`."""

from itertools import count
from pathlib import Path
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import (
    DataSourceRef,
    LegendDisplayMode,
    LegendPlacement,
    SortOrder,
    StackingMode,
    TooltipDisplayMode,
    VisibilityMode,
)
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DynamicConfigValue,
    VariableOption,
    VariableRefresh,
)

from deploy.grafana.panels import EVENTS, ROWS, Panel

FILE = Path(__file__).with_name("dashboards") / "streamlearn.json"
SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
GRID_WIDTH = 24
WINDOWS = ("5m", "15m", "1h", "6h", "1d")
# By default the window grows with the view. One shorter than the step would leave events unseen.
AUTO = VariableOption(selected=True, text="auto", value="$__auto_interval_window")
SHORTEST_AUTO_WINDOW, AUTO_WINDOWS_IN_VIEW = "15m", 100
VERDICT_COLOURS = {"spam": "red", "ham": "green", "unsure": "yellow"}


def _chart(panel: Panel) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).display_mode(LegendDisplayMode.LIST)
    chart = (
        timeseries.Panel()
        .title(panel.title)
        .description(panel.reading)
        .datasource(SOURCE)
        .unit(panel.unit)
        .axis_soft_min(0)
        .show_points(VisibilityMode.NEVER)
        .legend(legend.placement(LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI).sort(SortOrder.NONE))
    )
    if panel.stacked:
        chart.stacking(common.StackingConfig().mode(StackingMode.NORMAL)).fill_opacity(40)
    if "{{verdict}}" in panel.queries:
        for verdict, colour in VERDICT_COLOURS.items():
            fixed = DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour})
            chart.override_by_name(verdict, [fixed])
    for letter, (name, query) in zip(ascii_uppercase, panel.queries.items(), strict=False):
        target = prometheus.Dataquery().ref_id(letter).datasource(SOURCE)
        chart.with_target(target.expr(query).legend_format(name).range())
    return chart


def _option(value: str, selected: bool = True) -> VariableOption:
    return VariableOption(selected=selected, text=value, value=value)


def _variables() -> list:
    return [
        dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"),
        dashboard.QueryVariable("job")
        .label("Service")
        .datasource(SOURCE)
        .query("label_values(streamlearn_regret, job)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .current(_option("streamlearn")),
        dashboard.IntervalVariable("window")
        .label("Recent means")
        .values(",".join(WINDOWS))
        .auto(True)
        .min_interval(SHORTEST_AUTO_WINDOW)
        .step_count(AUTO_WINDOWS_IN_VIEW)
        .options([AUTO, *(_option(window, selected=False) for window in WINDOWS)])
        .current(AUTO),
    ]


def generated() -> str:
    board = (
        dashboard.Dashboard("streamlearn")
        .uid("streamlearn")
        .description("Whether the spam filter is working, learning and keeping up.")
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .variables(_variables())
    )
    for name, query in EVENTS.items():
        event = dashboard.AnnotationQuery().name(name).title_format(name).icon_color("purple")
        board.annotation(event.datasource(SOURCE).enable(True).expr(query).step("30s"))
    ids = count(1)
    for title, panels in ROWS.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(_chart(panel).id(next(ids)).span(GRID_WIDTH // len(panels)).height(8))
    return JSONEncoder(sort_keys=True, indent=1).encode(board.build()) + "\n"


if __name__ == "__main__":
    FILE.write_text(generated())
