apiVersion: v1
kind: ConfigMap
metadata: {name: cache}
data: {edition: "{{ .Values.edition }}", login: "{{ .Values.password }}"}
