name: chronological
