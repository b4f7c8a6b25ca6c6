# All that Howdah's client needs in a namespace. Workers need no rights.
#   kubectl apply -n NAMESPACE -f role.yaml
#   kubectl create rolebinding howdah -n NAMESPACE --role howdah --user USER
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: howdah
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, delete]
  # Where each job is staged, so that another machine finds it.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, list, delete]
  # Not needed with workload identity.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # Why a pod waits, or has ended.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
