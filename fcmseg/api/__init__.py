"""The public calls, the model and the results. They join what lies below."""
