"""What browsers load: the JavaScript client, the play page and the operator's console."""
