ann: {{ shell }}
