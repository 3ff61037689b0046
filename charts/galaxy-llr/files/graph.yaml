# Written by `make manifests` from llrjobs/pipeline/graph.py.
- name: sky
  needs: [select]
  networks: false
- name: prepare-observed
  needs: [sky]
  networks: false
- name: calibrate
  needs: [prepare-observed]
  networks: false
- name: prepare-simulations
  needs: [calibrate]
  networks: false
- name: train
  needs: [calibrate]
  networks: true
- name: score
  needs: [train, prepare-simulations]
  networks: true
- name: reference
  needs: [score]
  networks: false
- name: compare
  needs: [reference]
  networks: false
- name: report
  needs: [compare]
  networks: false
