import nbformat
from nbclient import NotebookClient

from tests.fixtures import ROOT


def test_it_runs_and_shows_its_tables_and_plots(tmp_path, monkeypatch):
    monkeypatch.setenv("CNN_STEPS", "250")
    notebook = nbformat.read(ROOT / "examples" / "assignment.ipynb", as_version=4)
    NotebookClient(notebook, timeout=900).execute(cwd=tmp_path)
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert sum("image/png" in data for data in shown) == 4
    assert any("3,274,634" in data.get("text/html", "") for data in shown)
