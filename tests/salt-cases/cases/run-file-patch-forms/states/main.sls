grown:
  file.patch:
    - name: {{ pillar.root }}/grown
    - source: salt://add.patch
folder:
  file.patch:
    - name: {{ pillar.root }}/tree
    - source: salt://tree.patch
    - strip: 1
