"""One folder for each feature. Each is found and loaded as a user's plug-in is."""
