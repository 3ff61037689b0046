# kubectl create --namespace galaxy-llr --filename k8s/examples/evaluate.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: galaxy-llr-evaluate-
spec:
  workflowTemplateRef: {name: galaxy-llr-evaluate}
  arguments:
    parameters:
      - {name: study, value: "s3://my-bucket/mine/study.yaml"}
      - {name: reference, value: "s3://my-bucket/sdss/reference"}
      - {name: out, value: "s3://my-bucket/mine-against-sdss"}
