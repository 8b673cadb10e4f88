name: bare
