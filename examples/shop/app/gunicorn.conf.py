bind = "0.0.0.0:8000"
accesslog = "-"
threads = 4
preload_app = True
