"""CSV and workbooks, as people save them."""
