# kubectl create --namespace galaxy-llr --filename k8s/examples/study.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: galaxy-llr-study-
spec:
  workflowTemplateRef: {name: galaxy-llr-study}
  arguments:
    parameters:
      - {name: study, value: "s3://my-bucket/data/study.yaml"}
      - {name: out, value: "s3://my-bucket/sdss"}
