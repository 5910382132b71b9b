"""The client's tools, offered to hosts of the Model Context Protocol."""
