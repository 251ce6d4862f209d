FROM registry.lab:5000/python:3
WORKDIR /app
COPY *.py ./
CMD ["gunicorn", "shop:app"]
