"""Images to try fcmseg on. README.md has their credits."""
