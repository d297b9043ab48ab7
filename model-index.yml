Import:
  - configs/gvps/metafile.yml
  - configs/ablations/metafile.yml
  - configs/mixing/metafile.yml
