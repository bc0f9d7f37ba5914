"""From decoded text to the words that a reader takes in, and its links."""
