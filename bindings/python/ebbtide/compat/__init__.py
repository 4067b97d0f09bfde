"""Drop-ins for other libraries. None imports the package that it replaces."""
