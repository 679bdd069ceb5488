repo:
  namespace: ckptrace
