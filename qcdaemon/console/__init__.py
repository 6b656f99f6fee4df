"""The lab's web pages. Each form calls the same `lab` function as its command."""
