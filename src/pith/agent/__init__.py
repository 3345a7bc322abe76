"""The public agent: its settings, its plug-ins and its sessions."""
