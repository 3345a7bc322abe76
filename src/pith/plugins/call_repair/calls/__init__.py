"""Reading tool calls as models really write them. No I/O, and time linear in the text."""
