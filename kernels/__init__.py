"""Nopython functions on plain memory. They check nothing; the layers above do."""
