import numpy as np
txt = "2104,3,399;1600,3,329;2400,3,369;1416,2,232;3000,4,539"
d = np.array([r.split(',') for r in txt.split(';')]).astype(float)
d = (d - d.min(0))/(d.max(0) - d.min(0))
X = np.c_[np.ones(5), d[:,:2]]; y = d[:,2]
w = np.array([0, 0, 0])
Eg = Ed = np.zeros(3)
rho, eps = .95, 1e-6
for i in range(120):
    g = X.T.dot(X.dot(w) - y)/5
    Eg = rho*Eg + (1-rho)*g**2
    dx = -np.sqrt(Ed+eps)/np.sqrt(Eg+eps)*g
    Ed = rho*Ed + (1-rho)*dx**2
    w = w + dx
print(w, np.mean((X.dot(w)-y)**2)**.5)
