# The generator knows no Arrow, but passes plain bytes through.
content_type_overrides:
  application/vnd.apache.arrow.stream: application/octet-stream
  application/vnd.apache.arrow.file: application/octet-stream
# Enums as plain strings, since it would name "Infinity" and "-Infinity" alike.
literal_enums: true
# No formatter, which only takes time.
post_hooks: []
