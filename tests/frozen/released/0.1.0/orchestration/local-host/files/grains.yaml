id: web1
