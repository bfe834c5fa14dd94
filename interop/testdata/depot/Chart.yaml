apiVersion: v2
name: depot
description: One of everything that pretend nodes make ready
version: 0.1.0
