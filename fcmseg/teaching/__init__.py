"""From marked images to classes."""
