"""Tables, figures and highlighted text, for notebooks and for the audit."""
