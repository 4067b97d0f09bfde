"""Studies and fits as tables, plots and reports. Nothing here unpickles, and what users wrote stays text."""
