"""The option `flatten`: find the light on an image, and divide by it."""
