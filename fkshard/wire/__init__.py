"""Message shapes, the value model and codecs. Internal; imports nothing else of ours."""
