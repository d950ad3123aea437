"""How an image becomes samples, and how classes become its labels again."""
