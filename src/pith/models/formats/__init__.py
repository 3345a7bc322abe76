"""One module for each wire format. Start reading at wire.py."""
