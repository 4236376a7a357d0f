COPY <type><columns> FROM $rows (from='<source>', to='<target>')
