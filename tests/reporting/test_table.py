from markdown_it import MarkdownIt

from qevo.reporting.latex import as_latex
from qevo.reporting.table import Table

TABLE = Table(
    "Scores", ["name", "value"], [["瓦斯", "1.5"], ["gas", "10.25"]], "Note.", bold={(1, 1)}
)


def test_text_columns_line_up_with_wide_characters():
    assert TABLE.to_text().splitlines()[2:] == [
        "name  value",
        "----  -----",
        "瓦斯    1.5",
        "gas   10.25",
        "Note.",
    ]


def test_markdown_cells_stay_text():
    table = Table("T", ["a", "b"], [["x|y <i> *z*\n[l](u) \\", "2"]], bold={(0, 1)})
    html = MarkdownIt().enable("table").render(table.to_markdown())
    assert ">x|y &lt;i&gt; *z* [l](u) \\</td>" in html
    assert "<strong>2</strong>" in html


def test_latex_cells_stay_text():
    latex = as_latex([Table("5%", ["a", "b"], [[r"[\input{x}_&--é", "$2"]], bold={(0, 1)})])
    assert r"{[}$\backslash$input$\{$x$\}$\_\&-{}-\'{e} & \textbf{\$2} \\" in latex
    assert r"\caption{5\%" in latex
