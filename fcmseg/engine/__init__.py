"""From weighted samples to classes. It knows no pictures."""
