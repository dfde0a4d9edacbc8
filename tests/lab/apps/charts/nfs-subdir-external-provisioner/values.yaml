nfs:
  server: null
  path: /nfs-storage
storageClass:
  name: nfs-client
  defaultClass: false
  archiveOnDelete: true
