"""The public calls. Each checks its options, and hands its input to the pipeline."""
