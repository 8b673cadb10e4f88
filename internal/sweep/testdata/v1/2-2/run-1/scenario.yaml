name: storm
