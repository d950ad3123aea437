"""Nopython functions on plain arrays. They check nothing; the layers above do."""
