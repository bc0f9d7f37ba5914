"""From the bytes of a mail to its headers and its decoded parts."""
