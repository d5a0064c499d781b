import numpy as np
X=np.random.randn(50,3); y=(X[:,0]>0.3)*1
w=np.zeros(3); b=0
for _ in range(100):
    p=1/(1+np.exp(-(np.dot(X,w)+b)))
    dw=np.dot(X.T,p-y)/50
    db=np.sum(p-y)/50
    w-=0.1*dw
    b-=0.1*db
