keytab: !!binary AP8QgA==
