Import:
  - configs/gvps/metafile.yml
