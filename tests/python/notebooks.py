"""Runs whole notebooks in a real kernel."""

import textwrap

import nbformat
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient


def code(source):
    return nbformat.v4.new_code_cell(textwrap.dedent(source))


def execute(cells, directory):
    """Returns every output, as a saved notebook would have it."""
    notebook = nbformat.v4.new_notebook(cells=cells)
    manager = AsyncKernelManager(transport="ipc", ip=str(directory / "k"))
    client = NotebookClient(notebook, km=manager, timeout=280, shutdown_kernel="immediate")
    client.execute(cwd=directory, cleanup_kc=True)
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]
