"""The napari plugin. It uses the public calls alone."""
