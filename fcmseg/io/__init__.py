"""Images, and reading and writing files. It knows no clustering."""
