name: last_link
