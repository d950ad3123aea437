"""Reading and writing. It knows no clustering."""
